find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(sartor_tests ${test_sources})
target_include_directories(sartor_tests PRIVATE .)
target_link_libraries(sartor_tests PRIVATE sartor_core_${test_level} GTest::gtest_main)
# The problems are tiny, and optimising the tests would take longer than running them.
target_compile_options(sartor_tests PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
# A failing test fails the build.
add_custom_command(TARGET sartor_tests POST_BUILD COMMAND sartor_tests --gtest_brief=1)
add_test(NAME sartor_tests COMMAND sartor_tests)
