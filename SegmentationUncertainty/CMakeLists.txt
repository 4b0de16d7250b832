file(GLOB_RECURSE scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py)
slicerMacroBuildScriptedModule(
  NAME SegmentationUncertainty
  SCRIPTS ${scripts}
  WITH_GENERIC_TESTS
  )
