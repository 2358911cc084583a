# The tarball and the .deb of a release. Both hold the installed tree as it is: the .deb under /usr.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME gpuvet-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The gpuvet maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "health and speed checks for GPU machines")
set(CPACK_PACKAGE_DESCRIPTION "gpuvet tells whether GPU machines are healthy, compute right answers and are
as fast as their hardware should be. A verdict needs only NVIDIA's driver.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
# Not the driver, which many sites install without apt.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "fio, libopenblas0, openmpi-bin, openssh-client, perftest")
include(CPack)
