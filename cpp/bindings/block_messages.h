// Requests and replies as dicts of arrays, which pickle, whichever build of the core reads them.
#pragma once

#include "arrays.h"
#include "sartor/solver/block_messages.h"

namespace sartor::bindings {

py::dict to_message(const BlockRequest& request);
py::dict to_message(const BlockReply& reply);
BlockRequest to_request(const py::dict& message);
BlockReply to_reply(const py::dict& message);

}  // namespace sartor::bindings
