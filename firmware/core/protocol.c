#include "protocol.h"

#include <stddef.h>
#include <string.h>

_Static_assert(sizeof(struct message) <= FRAME_MAX_MESSAGE, "a message must fit a frame");

static uint8_t payload_bytes(uint8_t type) {
    if (type == REQUEST_CONFIGURE) return sizeof(struct config);
    if (type == REQUEST_TRY) return sizeof(struct question);
    if (type == REQUEST_SET_UP) return sizeof(struct setup);
    if (type == REQUEST_MODEL) return sizeof(struct motor_model);
    bool has_value = type == REQUEST_ACCELERATE || type == REQUEST_MOVE_TO ||
                     type == REQUEST_DRIVE || type == REQUEST_LIMIT;
    return has_value ? sizeof(int32_t) : 0;
}

static bool carry_out(const struct message *request, struct controller *controller) {
    switch (request->type) {
    case REQUEST_CONFIGURE:
        return controller_configure(controller, &request->config);
    case REQUEST_ZERO:
        return controller_zero(controller);
    case REQUEST_ENGAGE:
        return controller_engage(controller);
    case REQUEST_LIMIT:
        return controller_narrow(controller, request->value);
    case REQUEST_STOP:
        controller_stop(controller);
        return true;
    default:
        return request->type == REQUEST_POLL;
    }
}

uint8_t protocol_flags(const struct controller *controller) {
    return (controller->configured ? STATE_CONFIGURED : 0) | (controller->zeroed ? STATE_ZEROED : 0);
}

uint8_t protocol_report(const struct protocol *protocol, const struct controller *controller,
                        bool accepted, struct message *reply) {
    reply->type = REPLY_STATE;
    reply->state = (struct state){
        .sample = controller->sample,
        .mode = controller->mode,
        .fault = controller->fault,
        .flags = protocol_flags(controller) | (accepted ? 0 : STATE_REFUSED),
        .encoder_fault = controller->encoder.fault,
        .magnet_status = controller->reading.status,
        .magnet_gain = controller->reading.gain,
        .rejected_readings = controller->encoder.rejected,
        .damaged_frames = protocol->reader.damaged,
        .missed_frames = protocol->missed_frames,
    };
    return MESSAGE_HEADER_BYTES + sizeof(struct state);
}

bool protocol_take(struct protocol *protocol, uint8_t length, struct message *request,
                   struct message *reply) {
    if (length < MESSAGE_HEADER_BYTES) return false;
    memcpy(request, protocol->reader.message, sizeof *request);
    reply->sequence = request->sequence;
    if (length != MESSAGE_HEADER_BYTES + payload_bytes(request->type)) {
        request->type = REQUEST_MALFORMED;
        return true;
    }
    uint8_t advance = request->sequence - protocol->sequence;
    protocol->sequence = request->sequence;
    if (request->type == REQUEST_HELLO) return true;
    if (advance) protocol->missed_frames += advance - 1;
    /* A host stuck on one frame must neither feed the watchdog nor engage again after it. */
    return advance || request->type == REQUEST_STOP;
}

uint8_t protocol_answer(const struct protocol *protocol, const struct message *request,
                        struct controller *controller, struct message *reply) {
    switch (request->type) {
    case REQUEST_HELLO:
        reply->type = REPLY_IDENTITY;
        reply->identity = (struct identity){"furuta", PROTOCOL_VERSION, FIRMWARE_VERSION, {0}};
        return MESSAGE_HEADER_BYTES + offsetof(struct identity, parts);
    case REQUEST_ACCELERATE:
        controller_accelerate(controller, request->value);
        return 0;
    case REQUEST_MOVE_TO:
        controller_move_to(controller, request->value);
        return 0;
    case REQUEST_DRIVE:
        controller_drive(controller, request->value);
        return 0;
    default:
        return protocol_report(protocol, controller, carry_out(request, controller), reply);
    }
}
