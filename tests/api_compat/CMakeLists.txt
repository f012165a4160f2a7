# Programs that were written against release 0.1, and that every later release must build and run unchanged.
# This is a part of hotgraph's build, and also a project of its own that gets hotgraph as a user's would.
cmake_minimum_required(VERSION 3.25)
project(api_compat LANGUAGES CXX)

if(HOTGRAPH_URL)
  include(FetchContent)
  FetchContent_Declare(hotgraph GIT_REPOSITORY ${HOTGRAPH_URL} GIT_TAG ${HOTGRAPH_TAG})
  FetchContent_MakeAvailable(hotgraph)
elseif(NOT TARGET hotgraph::hotgraph)
  find_package(hotgraph 0.1 REQUIRED)
endif()

enable_testing()
foreach(program guide views)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE hotgraph::hotgraph)
  target_compile_options(${program} PRIVATE -O0)
  add_test(NAME ApiCompat.${program} COMMAND ${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/../../examples)
  set_tests_properties(ApiCompat.${program} PROPERTIES TIMEOUT 300 LABELS api_compat
                                                       ENVIRONMENT HOTGRAPH_CACHE_DIR=${CMAKE_BINARY_DIR}/kernel-cache)
endforeach()
