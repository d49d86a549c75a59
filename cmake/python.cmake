# The Python package, and the component "wheel", which installs all that a wheel holds.

# The tests run the system's Python, whichever comes first on the PATH.
if(NOT UNSPOOL_PYTHON AND NOT Python3_EXECUTABLE AND EXISTS /usr/bin/python3)
  set(Python3_EXECUTABLE /usr/bin/python3)
endif()
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter Development.Module)

# The extension has its own copy of the library, since installers differ in where a wheel's other
# files go. Through the stable ABI, one build serves every Python from 3.9 on.
file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.c)
add_library(unspool_python MODULE ${native_sources} ${objects})
target_include_directories(unspool_python PRIVATE include)
target_compile_definitions(unspool_python PRIVATE Py_LIMITED_API=0x03090000)
target_compile_options(unspool_python PRIVATE ${strict_warnings})
target_link_libraries(unspool_python PRIVATE Python3::Module ${shared_dependencies})
link_shared(unspool_python unspool-python.map)
set(package ${PROJECT_BINARY_DIR}/python/unspool)
set_target_properties(unspool_python PROPERTIES LINKER_LANGUAGE C
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})

# The build folder's python/ can be put on PYTHONPATH.
file(GLOB package_files CONFIGURE_DEPENDS python/unspool/*.py python/unspool/*.pyi
     python/unspool/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(file ${package_files})
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# Installers put data/ at the root of the environment. The tool is the command itself, with no
# Python in between to slow its start, or to change the signals that its children inherit.
set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
set(data unspool-${PROJECT_VERSION}.data/data)
install(FILES ${package_files} DESTINATION unspool ${wheel})
install(TARGETS unspool_python DESTINATION unspool ${wheel})
install(TARGETS unspool DESTINATION unspool-${PROJECT_VERSION}.data/scripts ${wheel})
install(TARGETS unspool_shared unspool_crash
        LIBRARY DESTINATION ${data}/lib ${wheel} NAMELINK_SKIP)
install(DIRECTORY include/unspool DESTINATION ${data}/include ${wheel})
install_help_files(${data}/share ${data}/share/man ${wheel})
