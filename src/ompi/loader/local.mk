# The same for every host, and linked to none; loader.h draws the layout of an installation.
noinst_LTLIBRARIES += src/ompi/loader/libloader.la
src_ompi_loader_libloader_la_SOURCES = src/ompi/loader/libraries.c src/ompi/loader/libraries.h \
    src/ompi/loader/loader.c src/ompi/loader/loader.h \
    src/ompi/compat/build.c src/select/notice.c src/select/text.c
LOADER_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS) $(PMIX_CFLAGS) -DFERRY_LIBDIR='"$(libdir)"'
src_ompi_loader_libloader_la_CPPFLAGS = $(LOADER_CPPFLAGS)
src_ompi_loader_libloader_la_LDFLAGS =
src_ompi_loader_libloader_la_LIBADD = -ldl

component_LTLIBRARIES += src/ompi/loader/mca_pml_ferry.la src/ompi/loader/mca_osc_ferry.la
# Exported, their copies of libferry's functions would take the place of the originals.
LOADER_LDFLAGS = $(COMPONENT_LDFLAGS) -Wl,-z,nodelete \
    -export-symbols-regex '^(mca_..._ferry_component|ferry_loader_..._v1)$$'
src_ompi_loader_mca_pml_ferry_la_SOURCES = src/ompi/loader/component.c
src_ompi_loader_mca_pml_ferry_la_CPPFLAGS = $(LOADER_CPPFLAGS) -DFERRY_LOADER_FOR_PML=1
src_ompi_loader_mca_pml_ferry_la_LDFLAGS = $(LOADER_LDFLAGS)
src_ompi_loader_mca_pml_ferry_la_LIBADD = src/ompi/loader/libloader.la
src_ompi_loader_mca_osc_ferry_la_SOURCES = src/ompi/loader/component.c
src_ompi_loader_mca_osc_ferry_la_CPPFLAGS = $(LOADER_CPPFLAGS) -DFERRY_LOADER_FOR_PML=0
src_ompi_loader_mca_osc_ferry_la_LDFLAGS = $(LOADER_LDFLAGS)
src_ompi_loader_mca_osc_ferry_la_LIBADD = src/ompi/loader/libloader.la

hostmodule_LTLIBRARIES += abi.la
abi_la_SOURCES = src/ompi/compat/build_record.c
abi_la_CPPFLAGS = $(HOST_CPPFLAGS) -DFERRY_EXPORT_BUILD
abi_la_CFLAGS = $(AM_CFLAGS) $(OMPI_CFLAGS)
abi_la_LDFLAGS = $(COMPONENT_LDFLAGS)
DISTCLEANFILES = ferry_build.h

hostlib_DATA = libraries
CLEANFILES += libraries
libraries: mca_pml_ferry.la
	$(AM_V_GEN)env -u LD_LIBRARY_PATH -u LD_PRELOAD ldd .libs/mca_pml_ferry.so | sed -n \
	    's/^[[:space:]]*\(lib\(uc[mstp]\|pmix\|hwloc\|mpi\|open-pal\)[.-][^ ]*\) => \(\/.*\) (0x.*/\1 \3/p' >$@

# The modules link to libferry, so libtool needs it in place first.
install_modules = install-hostmoduleLTLIBRARIES
$(install_modules): install-hostlibLTLIBRARIES

# For programs that use include/ferry, LIBDIR/libferry.so leads to the build in the folder $$name.
public_libraries = libferry.so libferry.so.0 libferry.so.0.0.0
link_libferry = for file in $(public_libraries); do \
        ln -sfn "ferry/$$name/libferry.so.0.0.0" '$(DESTDIR)$(libdir)'/$$file || exit; \
    done

# Open MPI has no use for libtool's .la files, and the components may be in its own folder.
install-data-hook:
	cd '$(DESTDIR)$(componentdir)' && rm -f $(notdir $(component_LTLIBRARIES))
	cd '$(DESTDIR)$(hostlibdir)' && rm -f *.la ../../libferry.la
	name=$(FERRY_BUILD_NAME); $(link_libferry)

# What the builds share stays until the last of them is uninstalled.
other_builds = $(shell cd '$(DESTDIR)$(libdir)/ferry' 2>/dev/null && \
    ls -t openmpi-*/abi.so 2>/dev/null | sed 's|/.*||' | grep -vxF '$(FERRY_BUILD_NAME)')
shared_files = bin_PROGRAMS component_LTLIBRARIES dist_man_MANS dist_pkgdata_DATA ferry_module_DATA \
    pkgconfig_DATA pkginclude_HEADERS
keep_shared_files = $(if $(and $(filter uninstall,$(MAKECMDGOALS)),$(other_builds)), \
    $(foreach files,$(shared_files),$(eval uninstall-am: $(files) =)))
$(keep_shared_files) keep-shared-files:

uninstall-hook:
	for file in $(hostmodule_LTLIBRARIES:.la=.so) $(public_libraries); do \
	    rm -f '$(DESTDIR)$(hostlibdir)'/$$file; \
	done
	name='$(firstword $(other_builds))'; if test -n "$$name"; then $(link_libferry); else \
	    for file in $(notdir $(component_LTLIBRARIES:.la=.so)); do rm -f '$(DESTDIR)$(componentdir)'/$$file; done; \
	    for file in $(public_libraries); do rm -f '$(DESTDIR)$(libdir)'/$$file; done; \
	fi
	for folder in '$(hostlibdir)' '$(libdir)/ferry' '$(ferry_moduledir)' '$(moduledir)' '$(pkgdatadir)' \
	    '$(pkgincludedir)'; do \
	    test ! -d "$(DESTDIR)$$folder" || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$$folder"; \
	done
