cmake_minimum_required(VERSION 3.16.3...3.19.7 FATAL_ERROR)

project(SegmentationUncertainty)

# Replace the example address here and in SegmentationUncertainty.json when the repository is published.
# The extensions index reads these lines as text, and wants the repository's name to start with Slicer.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerSegmentationUncertainty")
set(EXTENSION_CONTRIBUTORS "The SegmentationUncertainty contributors")
set(EXTENSION_DESCRIPTION "Segments brain tumours and the heart in MR, and says how far to trust the outcome: uncertainty maps, volumes with intervals, and quality flags.")
set(EXTENSION_ICONURL "https://example.org/SlicerSegmentationUncertainty/raw/main/Resources/Icons/SegmentationUncertainty.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerSegmentationUncertainty/raw/main/docs/images/slicer-views.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(SegmentationUncertainty)

# The macro keeps paths relative to the calling folder, so the library needs a call of its own from here.
# The module reads which packages to install from pyproject.toml.
file(GLOB_RECURSE library RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS SegmentationUncertaintyLib/*.py)
file(GLOB_RECURSE resources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS Resources/*)
slicerMacroBuildScriptedModule(
  NAME SegmentationUncertaintyLib
  SCRIPTS ${library}
  RESOURCES ${resources} pyproject.toml
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
