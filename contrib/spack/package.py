"""A Spack recipe for ferry. It has not been run under Spack; docs/installing.md gives its use."""

import shutil

from spack.package import (
    EnvironmentModifications,
    conflicts,
    depends_on,
    license,
    variant,
    version,
)
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


class Ferry(AutotoolsPackage):
    """Point-to-point and one-sided components over UCX that load into an unmodified Open MPI."""

    license("BSD-3-Clause")

    # The source is a checkout, through "spack develop".
    version("0.1.0")

    variant(
        "ompi_source",
        default="none",
        values=str,
        description="Absolute path of Open MPI's source, for one that Spack cannot fetch",
    )

    depends_on("c", type="build")
    depends_on("autoconf", type="build")
    depends_on("automake", type="build")
    depends_on("libtool", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cmocka", type="test")

    depends_on("openmpi@4.1,5.0", type=("build", "link", "run"))
    # configure takes the copies that Open MPI loads, and one spec has only one of each.
    depends_on("ucx@1.11:")
    depends_on("elfutils")
    depends_on("hwloc@2:")
    depends_on("json-c")
    depends_on("rdma-core")

    conflicts("platform=darwin", msg="ferry needs Linux")

    def fetch_ompi_source(self) -> str:
        """Fetches the tarball of Open MPI's own recipe, through Spack's mirrors."""
        copy = f"{self.stage.path}/openmpi-source"
        with self.spec["openmpi"].package.stage as stage:
            stage.fetch()
            stage.check()
            shutil.copyfile(stage.archive_file, copy)
        return copy

    # Quoted because Spack also runs on Python 3.6, which cannot evaluate this annotation.
    def configure_args(self) -> "list[str]":
        ompi_source = self.spec.variants["ompi_source"].value
        if ompi_source == "none":
            ompi_source = self.fetch_ompi_source()
        return [
            f"--with-ompi={self.spec['openmpi'].prefix}",
            f"--with-ompi-source={ompi_source}",
            f"--with-ucx={self.spec['ucx'].prefix}",
        ]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        # Set whole: "spack unload" would leave an extended path empty, and mpirun then finds none
        # of its own components. Open MPI stops searching at a folder that is missing, as the
        # user's own often is, so that one comes last.
        env.set(
            "OMPI_MCA_opal_mca_base_component_path",
            f"{self.prefix.lib.openmpi}:SYSTEM_DEFAULT:USER_DEFAULT",
        )
