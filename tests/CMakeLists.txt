# Each tests/**/NAME_test.c is a cmocka program, and each tests/tools/NAME.c a program that the
# pytest suite runs. Both may use the library's internal headers.
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

function(add_test_program name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE unspool_static ${ARGN})
  target_link_options(${name} PRIVATE LINKER:--gc-sections)
endfunction()

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
foreach(source ${unit_tests})
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE "/" "_" name ${name})
  add_test_program(${name} ${source} ${CMOCKA_LIBRARY})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  add_test_program(${name} ${source})
endforeach()
