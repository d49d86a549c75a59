# What is particular to macOS.
target_link_options(unspool PRIVATE LINKER:-dead_strip)
