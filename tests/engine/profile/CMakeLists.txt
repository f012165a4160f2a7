hotgraph_test(profile_tests LINK hotgraph hotgraph_passes)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
  foreach(test names_stay_text_in_json_and_the_trace names_stay_text_in_svg names_stay_text_in_the_page
               a_page_of_1000_nodes_starts_closed_and_finds_any what_svg_or_a_terminal_cannot_take_is_replaced)
    add_test(NAME Documents.${test} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/documents_test.py
                                            $<TARGET_FILE:hotgraph_runner> Documents.test_${test})
    set_tests_properties(Documents.${test} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped=1" LABELS profile_tests TIMEOUT 300
                                                      ENVIRONMENT HOTGRAPH_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
  endforeach()
endif()
