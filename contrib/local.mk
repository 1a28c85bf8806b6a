moduledir = $(pkgdatadir)/modulefiles
ferry_moduledir = $(moduledir)/ferry
pkgconfigdir = $(libdir)/pkgconfig

# These name the folders of the installation, which are final only when make runs.
pkgconfig_DATA = contrib/ferry.pc
ferry_module_DATA = contrib/@PACKAGE_VERSION@.lua
filled_in = $(pkgconfig_DATA) $(ferry_module_DATA)
CLEANFILES += $(filled_in)

fill_in = $(AM_V_GEN)$(MKDIR_P) contrib && sed -e 's|@version[@]|$(PACKAGE_VERSION)|g' \
    -e 's|@prefix[@]|$(prefix)|g' -e 's|@bindir[@]|$(bindir)|g' -e 's|@libdir[@]|$(libdir)|g' \
    -e 's|@includedir[@]|$(includedir)|g' \
    -e 's|@componentdir[@]|$(componentdir)|g' $< >$@

contrib/ferry.pc: contrib/ferry.pc.in Makefile
	$(fill_in)
contrib/@PACKAGE_VERSION@.lua: contrib/modulefile.lua.in Makefile
	$(fill_in)
