# A sanitized interpreter would take minutes for each token.
if(TARGET hotgraph_python AND NOT HOTGRAPH_SANITIZE)
  get_directory_property(python DIRECTORY ${PROJECT_SOURCE_DIR}/python DEFINITION Python_EXECUTABLE)
  add_test(NAME LlamaExample COMMAND ${python} -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(LlamaExample PROPERTIES LABELS python TIMEOUT 600 ENVIRONMENT
                       "PYTHONPATH=${PROJECT_BINARY_DIR}/python;HOTGRAPH_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endif()
