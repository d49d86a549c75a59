target_compile_options(bench_self PRIVATE -fomit-frame-pointer)
# libgcc comes first, or it would call libunwind's functions of the same names as its own.
target_link_libraries(bench_self PRIVATE -Wl,--no-as-needed gcc_s unwind ${CMAKE_DL_LIBS})
