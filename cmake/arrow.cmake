# Defines the target arrow_libraries: the system's Apache Arrow, else the one in its makers' wheel.
# With neither, it only warns.
pkg_check_modules(system_arrow QUIET IMPORTED_TARGET parquet>=25 arrow)
if(system_arrow_FOUND AND NOT CUTOVER_ARROW_RUNPATH)
  add_library(arrow_libraries ALIAS PkgConfig::system_arrow)
  return()
endif()

set(arrow_version 27.0.0)
set(arrow_sha256_x86_64 0502f77ea3847a587be5733d53be2e6ddc5ebebea47e75bd0803b62fc2c0df94)
set(arrow_sha256_aarch64 f31c4913cc787c483612727d6464d8925271902d5d54f508f05f04cb30d0b4a4)

# All build folders share the download.
set(arrow_cache "$ENV{CUTOVER_ARROW_CACHE}")
if(NOT arrow_cache)
  set(arrow_cache ${PROJECT_SOURCE_DIR}/build-arrow)
endif()
set(arrow_folder ${arrow_cache}/${arrow_version}-${CMAKE_SYSTEM_PROCESSOR})

# Makes arrow_folder, whole or not at all, or else sets arrow_failure.
function(arrow_unpack_wheel)
  set(platform manylinux_2_28_${CMAKE_SYSTEM_PROCESSOR})
  set(wheel ${arrow_cache}/pyarrow-${arrow_version}-cp311-cp311-${platform}.whl)
  set(wanted "${arrow_sha256_${CMAKE_SYSTEM_PROCESSOR}}")
  if(NOT wanted)
    set(arrow_failure "pyarrow has no wheel for ${CMAKE_SYSTEM_PROCESSOR}" PARENT_SCOPE)
    return()
  endif()
  file(LOCK ${arrow_cache} DIRECTORY GUARD FUNCTION RESULT_VARIABLE ignored)
  if(EXISTS ${arrow_folder})
    return()
  endif()
  if(NOT EXISTS ${wheel})
    message(NOTICE "Downloading Apache Arrow ${arrow_version}, for Parquet")
    execute_process(
      COMMAND python3 -m pip download --quiet --disable-pip-version-check --retries 1 --no-deps
              --only-binary :all: --python-version 3.11 --platform ${platform}
              --dest ${arrow_cache} pyarrow==${arrow_version}
      ERROR_VARIABLE said)
  endif()
  if(NOT EXISTS ${wheel})
    set(arrow_failure "pip could not download pyarrow ${arrow_version}:\n ${said}" PARENT_SCOPE)
    return()
  endif()
  file(SHA256 ${wheel} found)
  if(NOT found STREQUAL wanted)
    set(arrow_failure "${wheel} does not have the pinned SHA-256; remove it" PARENT_SCOPE)
    return()
  endif()
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${arrow_folder}.part
       PATTERNS pyarrow/include pyarrow/libarrow.so.* pyarrow/libparquet.so.* */licenses/*)
  file(RENAME ${arrow_folder}.part ${arrow_folder})
  file(REMOVE ${wheel})
endfunction()

if(NOT EXISTS ${arrow_folder})
  arrow_unpack_wheel()
endif()
if(arrow_failure)
  message(WARNING "Building without Parquet. Install Apache Arrow's libparquet-dev, or "
                  "python3-pip, and build again. ${arrow_failure}")
  return()
endif()

file(GLOB arrow_wheel_libraries ${arrow_folder}/pyarrow/lib*.so.*)
file(GLOB arrow_wheel_licences ${arrow_folder}/*/licenses/*)
add_library(arrow_libraries INTERFACE)
target_include_directories(arrow_libraries SYSTEM INTERFACE ${arrow_folder}/pyarrow/include)
target_link_libraries(arrow_libraries INTERFACE ${arrow_wheel_libraries})
