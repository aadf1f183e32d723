# Read by CTest. It puts the checker in front of every test's command, however the test was added.
# The environment variable CUVET_FLAGS has more flags for it, such as `--uninit --races`.
if(COMMAND _cuvet_add_test_is_replaced)
  return()
endif()
function(_cuvet_add_test_is_replaced)
endfunction()

function(add_test name)
  # CTest looks for a bare name in the test's own folder before the PATH.
  if(NOT ARGV1 MATCHES "/" AND EXISTS "./${ARGV1}" AND NOT IS_DIRECTORY "./${ARGV1}")
    set(ARGV1 "./${ARGV1}")
  endif()
  # Each word is passed on by reference, so that empty ones and those with `;` stay as they are.
  set(command "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE 1 ${last})
    string(APPEND command " \"\${ARGV${index}}\"")
  endforeach()
  set(checker "")
  # CTest itself reports a test that is not built.
  if(NOT ARGV1 MATCHES "(NOT_AVAILABLE|_NOT_BUILT(-[0-9a-f]+)?)$")
    separate_arguments(flags UNIX_COMMAND "$ENV{CUVET_FLAGS}")
    set(checker "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/bin/cuvet" run --allow-no-cuda ${flags} --)
  endif()
  cmake_language(EVAL CODE "_add_test(\"\${name}\" \${checker} ${command})")
  # A test with PASS_REGULAR_EXPRESSION is not judged by its exit status.
  set_tests_properties("${name}" PROPERTIES
    FAIL_REGULAR_EXPRESSION "cuvet: ([0-9,]+ error|no verdict)")
endfunction()
