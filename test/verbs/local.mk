EXTRA_DIST += test/verbs/README.md test/verbs/packages.txt test/verbs/guest test/verbs/boot.sh \
    test/verbs/image.sh test/harness/enter-node

# The guest's image is kept by "make clean", because it takes a download.
distclean-local:
	rm -rf test/verbs/image
