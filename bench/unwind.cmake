target_sources(bench_unwind PRIVATE
  unwind/samples.c unwind/with_unspool.c unwind/with_libunwind.c unwind/with_libdw.c)
target_link_libraries(bench_unwind PRIVATE unwind-x86_64 unwind dw elf)
