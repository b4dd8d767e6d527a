// The settings of Dynamo's that are stored with each compile.
#pragma once

#include <string_view>

namespace unspool {

/// Of names that are split by "|", the first that exists is read: the others are older, and warn.
inline constexpr std::string_view settings_read =
    "recompile_limit|cache_size_limit accumulated_recompile_limit|accumulated_cache_size_limit "
    "capture_scalar_outputs capture_dynamic_output_shape_ops assume_static_by_default automatic_dynamic_shapes "
    "force_parameter_static_shapes force_nn_module_property_static_shapes allow_unspec_int_on_nn_module "
    "specialize_int specialize_float allow_rnn compiled_autograd trace_autograd_ops suppress_errors "
    "error_on_recompile fail_on_recompile_limit_hit|fail_on_cache_limit_hit trace_numpy graph_break_on_nn_param_ctor "
    "skip_nnmodule_hook_guards skip_fwd_side_effects_in_bwd_under_checkpoint";
/// Sets of functions. Reading one would copy it, so only whether it exists is noted.
inline constexpr std::string_view settings_noted =
    "ignore_logging_functions|ignore_logger_methods reorderable_logging_functions";

}  // namespace unspool
