"""The conventions of a framework, so that the comparison need know no format."""

from typing import NamedTuple


class Dialect(NamedTuple):
    name: str  # the framework; of two different ones, only the weights are compared
    ops: str = ""  # the `module:class` that knows its ops, if any does
    standard_ops: str = ""  # a `module:function` that names all its ops but the custom ones, if that can be done
    settle: str = ""  # a `module:function` that ends the reading of a model, and of an old snapshot of one
    recipes: str = ""  # a `module:function` that says what its converter should make of another format's model
    default_domain: str = ""  # what the domain with no name is called
    ordered_interface: bool = False  # callers may pass inputs and take outputs by position
    named_interface: bool = True  # the names of inputs and outputs are chosen, not counters
    declares_outputs: bool = False  # a node lists all its outputs
    single_assignment: bool = False  # each value is made once, and a graph has no cycles
    named_free_values: bool = True  # an input that names no node still means that name
    named_functions: bool = True  # the names of functions are chosen, not generated
    named_nodes: bool = True  # a node's name may be chosen. If not, only its weights say where it lies
    fetches_by_name: bool = False  # a caller may ask for any node's value, by its name
    entries_may_move: bool = False  # nothing refers to a list's entries by their places
    nests_properties: bool = False  # a property may have parts, which its name also stands for
    has_settings: bool = True  # some constants are settings, and not all are weights
    appends_to_side_files: bool = False  # saving again leaves the earlier weights in them, where nothing can read them
    has_constant_numbers: bool = True  # a node's single numbers are constants, and not attributes
    is_code: bool = False  # it is a live module, of which only the outputs are compared
    is_weight_file: bool = False  # it has no graph, and loaders find each tensor by its name
