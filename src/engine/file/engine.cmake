# Parquet's plug-in, which alone links Apache Arrow. The program is the same with and without it.
option(CUTOVER_WITH_PARQUET "Build the Parquet plug-in" ON)
set(CUTOVER_ARROW_RUNPATH "" CACHE STRING
    "Where the installed plug-in finds the pinned pyarrow; if empty, Arrow is installed too")
set(plugin_source ${CMAKE_CURRENT_LIST_DIR}/parquet/plugin.cpp)
list(REMOVE_ITEM sources ${plugin_source})

if(CUTOVER_WITH_PARQUET AND NOT CUTOVER_FUZZ)
  include(${PROJECT_SOURCE_DIR}/cmake/arrow.cmake)
endif()
if(NOT TARGET arrow_libraries)
  file(REMOVE ${PROJECT_BINARY_DIR}/cutover-parquet.so)
  return()
endif()

add_library(cutover-parquet MODULE ${plugin_source})
target_include_directories(cutover-parquet PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cutover-parquet PRIVATE arrow_libraries)
# No sanitizers: Arrow itself has none, and its headers would take several times as long.
set_target_properties(cutover-parquet PROPERTIES
  PREFIX "" CXX_STANDARD 20 CXX_VISIBILITY_PRESET hidden LINK_OPTIONS ""
  COMPILE_OPTIONS "-O1;-Wall;-Wextra;$<$<BOOL:${CUTOVER_WERROR}>:-Werror>"
  INSTALL_RPATH "$ORIGIN")
install(TARGETS cutover-parquet LIBRARY DESTINATION lib/cutover)
if(CUTOVER_ARROW_RUNPATH)
  set_target_properties(cutover-parquet PROPERTIES INSTALL_RPATH "${CUTOVER_ARROW_RUNPATH}")
elseif(arrow_wheel_libraries)
  install(FILES ${arrow_wheel_libraries} DESTINATION lib/cutover)
  install(FILES ${arrow_wheel_licences} DESTINATION ${CMAKE_INSTALL_DOCDIR}/arrow)
else()
  set_target_properties(cutover-parquet PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
