// The errors that users see.
#pragma once

#include <stdexcept>
#include <string>

namespace unspool {

/// Bad input, or a fault of the surroundings. The message is one line that names the cause.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A recording whose contents contradict the format.
class Damaged : public Error {
public:
    explicit Damaged(const std::string& detail) : Error("the recording is damaged: " + detail) {}
};

}  // namespace unspool
