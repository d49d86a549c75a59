# cmake -DFILES=... -DOUTPUT=... -P embed.cmake
# Writes each text file as a terminated C array: page.html becomes usp_embedded_page_html.
set(source "")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME)
  string(MAKE_C_IDENTIFIER "usp_embedded_${name}" name)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND source "const unsigned char ${name}[] = {${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")
