# Writes OUTPUT, a C file that holds the kernel SOURCE as text, with its headers from ROOT in place.
# usage: cmake -DROOT=... -DSOURCE=... -DOUTPUT=... -P embed_kernel.cmake
file(READ ${SOURCE} text)
while(text MATCHES "#include \"([^\"]*)\"")
  file(READ ${ROOT}/${CMAKE_MATCH_1} header)
  string(REPLACE "${CMAKE_MATCH_0}" "${header}" text "${text}")
endwhile()

# As numbers, since C limits the length of a string.
string(HEX "${text}" digits)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
get_filename_component(name ${SOURCE} NAME_WE)
file(WRITE ${OUTPUT} "#include \"device/driver/launch.h\"
static const char text[] = {${bytes}0};
const struct xs_kernel_source xs_${name}_source = {\"${name}\", text};
")
