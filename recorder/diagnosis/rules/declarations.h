// The suggestions that change an export's examples or its dynamic_shapes, with their edits.
#pragma once

#include "recorder/diagnosis/finding_teller.h"
#include "recorder/replay/violations.h"

namespace unspool {

/// The loosest Dim that this PyTorch has: "Dim.DYNAMIC".
std::string looseDim(const Facts& facts);
/// `text` with each Dim spelled as the file of `near` would.
std::string withDimsSpelled(const Code& near, std::string text);

/// Declares the sizes that the model allows. `has_rewrite`: another suggestion keeps a fixed size dynamic.
void suggestDeclaration(FindingTeller& teller, const std::vector<Violation>& all, bool has_rewrite);
/// Gives up a size that is declared dynamic.
Suggestion fixingTheSize(const FindingTeller& teller, std::string_view source);
/// Doubles each example along the declared sizes that are 1 in it.
Suggestion enlargingExamples(const FindingTeller& teller);

}  // namespace unspool
