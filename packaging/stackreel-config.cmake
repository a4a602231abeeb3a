# find_package(stackreel) gives the targets stackreel::stackreel and stackreel::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/stackreel-targets.cmake")
