find_package(Boost REQUIRED CONFIG)
find_package(yaml-cpp REQUIRED)
# yaml-cpp 0.8 moved its target into a namespace.
set(yaml_cpp $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

hotgraph_layer(hotgraph_dsl FOLDERS . yaml expr model read check PUBLIC hotgraph_support PRIVATE ${yaml_cpp} Boost::headers)

# Only its Unicode streams are used, which are all in headers.
find_path(HOTGRAPH_RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
target_include_directories(hotgraph_dsl SYSTEM PRIVATE ${HOTGRAPH_RAPIDJSON_INCLUDE_DIR})
