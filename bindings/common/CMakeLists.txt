# What the C interface and the Python module share: settings and arguments by name.
target_sources(kiln PRIVATE arguments.cpp operation.cpp settings.cpp)
