/* The protocol on a board that can hold a policy: the requests of every board, and three more. */
#pragma once
#include <stdint.h>

#include "protocol.h"
#include "standalone.h"

/* Carry out the request of `length` bytes that the reader holds. Returns the length of `reply`,
 * or 0 if there is none. */
uint8_t session_handle(struct protocol *protocol, uint8_t length, struct controller *controller,
                       struct standalone *standalone, struct message *reply);

/* Fill in a reply of type REPLY_TRIAL. This is slow, and so kept apart from the controller. */
void session_try(const struct protocol *protocol, struct standalone *standalone,
                 struct message *reply);

/* The message about the tick that has just run. Returns its length. */
uint8_t session_tick(const struct controller *controller, const struct standalone *standalone,
                     struct message *message);
