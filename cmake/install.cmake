# What `cmake --install` and the .deb hold. The program writes its own manual and completions.
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_target(manuals
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND cutover manual > ${generated}/cutover.1
  COMMAND cutover completion bash > ${generated}/cutover.bash
  COMMAND cutover completion zsh > ${generated}/_cutover
  COMMAND cutover completion fish > ${generated}/cutover.fish)
if(NOT CUTOVER_SANITIZE)
  set_target_properties(manuals PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()

install(TARGETS cutover)
install(FILES ${generated}/cutover.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/cutover.bash RENAME cutover
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${generated}/_cutover DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES ${generated}/cutover.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cutover maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "ca-certificates, libsasl2-modules-gssapi-mit, openssh-client, tzdata-legacy")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
