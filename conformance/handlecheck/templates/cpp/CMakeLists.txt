cmake_minimum_required(VERSION 3.13)
project(driver LANGUAGES CXX)

find_package(Threads REQUIRED)

# Add your own sources and libraries here.
add_executable(driver driver.cpp)
target_compile_features(driver PRIVATE cxx_std_17)
target_include_directories(driver PRIVATE include)
target_link_libraries(driver PRIVATE Threads::Threads)

# With no build type, optimise but keep the assertions.
if(NOT CMAKE_BUILD_TYPE)
  target_compile_options(driver PRIVATE -O2 -g)
endif()
