hotgraph_layer(hotgraph_support FOLDERS . PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
target_include_directories(hotgraph_support PUBLIC ${PROJECT_SOURCE_DIR}/engine/include)
target_compile_features(hotgraph_support PUBLIC cxx_std_20)

# Only RapidJSON's Unicode streams are used, which are all in headers.
find_path(HOTGRAPH_RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
target_include_directories(hotgraph_support SYSTEM PRIVATE ${HOTGRAPH_RAPIDJSON_INCLUDE_DIR})
