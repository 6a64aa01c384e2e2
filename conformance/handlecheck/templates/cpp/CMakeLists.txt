cmake_minimum_required(VERSION 3.16)
project(driver LANGUAGES CXX)

set(IMPLEMENTATION "${CMAKE_CURRENT_SOURCE_DIR}" CACHE PATH "The folder of the code to check")
option(FEEDBACK "Let the search see the edges and comparisons that it reaches" ON)
option(COVERAGE "Report the lines that never ran" OFF)

find_package(Threads REQUIRED)

add_library(runtime OBJECT runtime.cpp)
target_compile_features(runtime PUBLIC cxx_std_17)
target_compile_definitions(runtime PUBLIC HANDLECHECK_SEPARATE_RUNTIME)
target_compile_options(runtime PRIVATE -O2)
target_include_directories(runtime PUBLIC include)
target_link_libraries(runtime PUBLIC Threads::Threads)

# Add your own sources here, as ${IMPLEMENTATION}/file.cpp, and your libraries below.
add_executable(driver driver.cpp)
target_compile_definitions(driver PRIVATE IMPLEMENTATION_ON_PATH)
target_include_directories(driver PRIVATE "${IMPLEMENTATION}")
target_link_libraries(driver PRIVATE runtime)
target_precompile_headers(driver PRIVATE <handlecheck/handle.hpp>)

# With no build type, keep the assertions, and optimise only as far as is quick.
if(NOT CMAKE_BUILD_TYPE AND NOT COVERAGE)
  target_compile_options(driver PRIVATE -O1 -g1)
endif()

if(FEEDBACK)
  target_compile_options(driver PRIVATE -fsanitize-coverage=trace-pc,trace-cmp)
endif()

if(COVERAGE)
  target_compile_options(driver PRIVATE --coverage -fprofile-update=single)
  target_link_options(driver PRIVATE --coverage)
endif()

enable_testing()
find_program(HANDLECHECK handlecheck)
if(NOT HANDLECHECK)
  set(HANDLECHECK handlecheck)  # Left for CTest to find on PATH.
endif()
add_test(NAME conformance COMMAND "${HANDLECHECK}" test --impl "exec:\"$<TARGET_FILE:driver>\"")
