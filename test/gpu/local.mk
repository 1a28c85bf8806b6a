check_PROGRAMS += test/gpu/gpu
test_gpu_gpu_SOURCES = test/gpu/gpu.h test/gpu/main.c test/gpu/memory.c test/gpu/messages.c \
    test/gpu/routes.c test/gpu/windows.c
test_gpu_gpu_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_gpu_gpu_LDADD = $(MPI_TEST_LDADD)

# Without -rpath, libtool would make archives of them.
MOCK_LDFLAGS = -module -avoid-version -rpath /nowhere
check_LTLIBRARIES += test/gpu/mock/machine.la test/gpu/mock/accelerator.la test/gpu/mock/cuda.la \
    test/gpu/mock/rocm.la
test_gpu_mock_machine_la_SOURCES = test/gpu/mock/machine.c test/gpu/mock/machine.h \
    test/gpu/mock/ucp.c
test_gpu_mock_machine_la_LDFLAGS = $(MOCK_LDFLAGS)
test_gpu_mock_machine_la_LIBADD = -ldl
test_gpu_mock_accelerator_la_CPPFLAGS = $(HOST_CPPFLAGS)
test_gpu_mock_accelerator_la_LDFLAGS = $(MOCK_LDFLAGS)
test_gpu_mock_cuda_la_LDFLAGS = $(MOCK_LDFLAGS)
test_gpu_mock_rocm_la_LDFLAGS = $(MOCK_LDFLAGS)

EXTRA_DIST += test/gpu/gpu.suite
