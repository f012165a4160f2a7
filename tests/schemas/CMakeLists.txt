hotgraph_test(schema_tests LINK hotgraph_nodes)

# The system's Python comes first, because that is where a distribution's packages go.
find_program(HOTGRAPH_PATH_PYTHON python3)
set(validator)
foreach(python /usr/bin/python3 ${HOTGRAPH_PATH_PYTHON})
  execute_process(COMMAND ${python} -c "from jsonschema import Draft202012Validator; import yaml"
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(status EQUAL 0)
    set(validator ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/validation_test.py)
    break()
  endif()
endforeach()
if(NOT validator)
  set(validator ${CMAKE_COMMAND} -E echo "Skipped: no python3 has both jsonschema and yaml")
endif()
add_test(NAME SchemaValidation COMMAND ${validator})
set_tests_properties(SchemaValidation PROPERTIES SKIP_REGULAR_EXPRESSION "^Skipped: " LABELS schema_tests TIMEOUT 300)
