folder_library(unspool_models models PUBLIC unspool_report unspool_export Qt6::Core)
set_target_properties(unspool_models PROPERTIES AUTOMOC ON)
folder_library(unspool_widgets widgets PUBLIC unspool_models unspool_logs Qt6::Widgets)
optimise_lightly(unspool_models unspool_widgets)
