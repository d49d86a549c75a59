# What is particular to Windows.

# The DLL exports what the public headers declare. Its import library is libunspool.dll.a.
file(GLOB headers CONFIGURE_DEPENDS include/unspool/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(exports "EXPORTS\n")
foreach(header ${headers})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nUSP_API [^(]*" declarations "${text}")
  foreach(declaration ${declarations})
    string(REGEX MATCH "[a-z0-9_]+$" name "${declaration}")
    string(APPEND exports "${name}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT unspool.def CONTENT "${exports}")
target_sources(unspool_shared PRIVATE ${PROJECT_BINARY_DIR}/unspool.def)
target_link_options(unspool_shared PRIVATE -static-libgcc)

# Arguments arrive in UTF-16, and the stack is as large as on Linux.
target_link_options(unspool PRIVATE -municode -static LINKER:--stack,8388608)
