"""One adapter for each framework, named after the module that it hooks into.

An adapter has `attach(chooser)`, which runs as soon as the program has imported that module. In a
file's name `__` stands for a dot. A file whose name starts with an underscore is a part of one.
"""
