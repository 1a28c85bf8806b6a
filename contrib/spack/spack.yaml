# A Spack environment for ferry, with the versions and prefixes of Debian 12. It has not been run
# under Spack; docs/installing.md gives its use.
#
# Spack knows nothing of an external Open MPI's dependencies. Left to itself it would build a second
# PMIx, hwloc, libevent and UCX, and a process can hold only one of each. Spack's own pkgconf would
# not find the system's libraries.
spack:
  specs: []
  packages:
    openmpi:
      buildable: false
      externals: [{spec: "openmpi@4.1.4", prefix: /usr}]
    pmix:
      buildable: false
      externals: [{spec: "pmix@4.2.2", prefix: /usr}]
    hwloc:
      buildable: false
      externals: [{spec: "hwloc@2.9.0", prefix: /usr}]
    libevent:
      buildable: false
      externals: [{spec: "libevent@2.1.12", prefix: /usr}]
    ucx:
      buildable: false
      externals: [{spec: "ucx@1.13.1", prefix: /usr}]
    rdma-core:
      buildable: false
      externals: [{spec: "rdma-core@44.0", prefix: /usr}]
    elfutils:
      buildable: false
      externals: [{spec: "elfutils@0.188", prefix: /usr}]
    json-c:
      buildable: false
      externals: [{spec: "json-c@0.16", prefix: /usr}]
    pkgconf:
      buildable: false
      externals: [{spec: "pkgconf@1.8.1", prefix: /usr}]
