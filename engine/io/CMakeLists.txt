find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_path(HOTGRAPH_ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(HOTGRAPH_ZIP_LIBRARY zip REQUIRED)

hotgraph_layer(hotgraph_io FOLDERS . PUBLIC hotgraph_support
               PRIVATE PNG::PNG JPEG::JPEG nlohmann_json::nlohmann_json ${HOTGRAPH_ZIP_LIBRARY})
target_include_directories(hotgraph_io SYSTEM PRIVATE ${HOTGRAPH_ZIP_INCLUDE_DIR})
