# Each bench/NAME.c is a program that a suite runs, built as bench_NAME. bench/NAME.cmake, if there
# is one, adds its other sources and libraries.
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} ${source})
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(bench_${name} PRIVATE unspool_static)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake OPTIONAL)
endforeach()
