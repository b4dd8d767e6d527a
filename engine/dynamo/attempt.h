// One pass of the tracer over a frame. Everything that holds a tracker lives here, and ends with it.
#pragma once

#include "engine/dynamo/calls.h"

namespace unspool::dynamo {

struct Attempt {
    Attempt(Context& context, const AttemptRow& begun, python::Handle root_tracer)
        : row(begun),
          tracer(python::hold(root_tracer)),
          output(python::peek(root_tracer, python::operator""_py<"output">())),
          sources(context.ledger),
          graphs(context.ledger, sources, row.id, output),
          frames(context.ledger, context.codes, sources, graphs, row.id, output),
          stops(context.ledger, frames),
          calls(context, row.compile, graphs, frames, stops) {}

    AttemptRow row;
    python::Object tracer, output;
    Sources sources;
    Graphs graphs;
    Frames frames;
    Stops stops;
    Calls calls;
};

}  // namespace unspool::dynamo
