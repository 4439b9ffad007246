cutover_engine(MYSQL libmariadb)
if(NOT CUTOVER_WITH_MYSQL)
  list(APPEND sources ${CMAKE_CURRENT_LIST_DIR}/views.c) # for ODBC's dialect
endif()
