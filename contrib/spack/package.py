"""A Spack recipe for ferry. It has not been run under Spack; docs/installing.md gives its use."""

from spack.package import (
    EnvironmentModifications,
    conflicts,
    depends_on,
    license,
    version,
)
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


class Ferry(AutotoolsPackage):
    """Point-to-point and one-sided components over UCX that load into an unmodified Open MPI."""

    license("BSD-3-Clause")

    # The source is a checkout, through "spack develop".
    version("0.1.0")

    depends_on("c", type="build")
    depends_on("autoconf", type="build")
    depends_on("automake", type="build")
    depends_on("libtool", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cmocka", type="test")

    depends_on("openmpi@4.1,5.0", type=("build", "link", "run"))
    depends_on("ucx@1.11:")
    depends_on("hwloc@2:")
    depends_on("json-c")
    depends_on("libevent")
    depends_on("pmix")
    depends_on("rdma-core")

    conflicts("platform=darwin", msg="ferry needs Linux")

    def configure_args(self) -> list[str]:
        return [
            f"--with-ompi={self.spec['openmpi'].prefix}",
            f"--with-ucx={self.spec['ucx'].prefix}",
        ]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        # Open MPI stops searching at a folder that is missing, as the user's own often is.
        component_path = "OMPI_MCA_opal_mca_base_component_path"
        env.prepend_path(component_path, self.prefix.lib.openmpi)
        env.append_path(component_path, "SYSTEM_DEFAULT")
        env.append_path(component_path, "USER_DEFAULT")
