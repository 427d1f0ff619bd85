#include "protocol.h"

#include <string.h>

static uint8_t payload_bytes(uint8_t type) {
    if (type == REQUEST_CONFIGURE) return sizeof(struct config);
    if (type == REQUEST_TRY) return sizeof(struct question);
    bool has_value = type == REQUEST_ACCELERATE || type == REQUEST_MOVE_TO || type == REQUEST_LIMIT;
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

static uint8_t flags(const struct controller *controller, const struct standalone *standalone) {
    return (controller->configured ? STATE_CONFIGURED : 0) |
           (controller->zeroed ? STATE_ZEROED : 0) | (standalone->unparked ? STATE_UNPARKED : 0);
}

static uint8_t report(const struct protocol *protocol, const struct controller *controller,
                      const struct standalone *standalone, bool accepted, struct message *reply) {
    reply->type = REPLY_STATE;
    reply->state = (struct state){
        .sample = controller->sample,
        .mode = controller->mode,
        .fault = controller->fault,
        .flags = flags(controller, standalone) | (accepted ? 0 : STATE_REFUSED),
        .encoder_fault = controller->encoder.fault,
        .magnet_status = controller->reading.status,
        .magnet_gain = controller->reading.gain,
        .rejected_readings = controller->encoder.rejected,
        .damaged_frames = protocol->reader.damaged,
        .missed_frames = protocol->missed_frames,
    };
    return MESSAGE_HEADER_BYTES + sizeof(struct state);
}

static uint8_t describe(const struct standalone *standalone, struct message *reply) {
    reply->type = REPLY_DESCRIPTION;
    reply->description = (struct description){
        standalone->phase, standalone->program.seal.checksum, standalone->longest_latency_us};
    return MESSAGE_HEADER_BYTES + sizeof(struct description);
}

static bool takes_over(uint8_t type) {
    return type == REQUEST_STOP || type == REQUEST_ACCELERATE || type == REQUEST_MOVE_TO;
}

uint8_t protocol_handle(struct protocol *protocol, uint8_t length, struct controller *controller,
                        struct standalone *standalone, struct message *reply) {
    struct message request;
    if (length < MESSAGE_HEADER_BYTES) return 0;
    memcpy(&request, protocol->reader.message, sizeof request);
    reply->sequence = request.sequence;
    if (length != MESSAGE_HEADER_BYTES + payload_bytes(request.type))
        return report(protocol, controller, standalone, false, reply);

    uint8_t advance = request.sequence - protocol->sequence;
    protocol->sequence = request.sequence;
    if (request.type == REQUEST_HELLO) {
        standalone_hold(standalone, false);
        protocol->streaming = false;
        reply->type = REPLY_IDENTITY;
        reply->identity = (struct identity){"furuta", PROTOCOL_VERSION, FIRMWARE_VERSION};
        return MESSAGE_HEADER_BYTES + sizeof(struct identity);
    }
    /* A host stuck on one frame must neither feed the watchdog nor engage again after it. */
    if (advance == 0 && request.type != REQUEST_STOP) return 0;
    if (advance) protocol->missed_frames += advance - 1;

    if (request.type == REQUEST_GO) {
        standalone_go(standalone, controller);
        protocol->streaming = true;
        return describe(standalone, reply);
    }
    standalone_hold(standalone, takes_over(request.type));
    if (request.type == REQUEST_DESCRIBE) return describe(standalone, reply);
    if (request.type == REQUEST_TRY && standalone->phase == PHASE_HELD) {
        reply->type = REPLY_TRIAL;
        return MESSAGE_HEADER_BYTES + sizeof(struct trial);
    }
    if (request.type == REQUEST_ACCELERATE) controller_accelerate(controller, request.value);
    else if (request.type == REQUEST_MOVE_TO) controller_move_to(controller, request.value);
    else return report(protocol, controller, standalone, carry_out(&request, controller), reply);
    return 0;
}

void protocol_try(const struct protocol *protocol, struct standalone *standalone,
                  struct message *reply) {
    struct pilot *pilot = &standalone->pilot;
    const struct program *program = &standalone->program;
    struct question question;
    memcpy(&question, protocol->reader.message + MESSAGE_HEADER_BYTES, sizeof question);
    pilot_step(pilot, program, &question.sample, question.first);
    reply->trial = (struct trial){.action = pilot->action, .command = pilot->command};
    memcpy(&reply->trial, observation_newest(&pilot->observation, program),
           program->frame_length * sizeof(int16_t));
}

uint8_t protocol_tick(const struct controller *controller, const struct standalone *standalone,
                      struct message *message) {
    message->type = STREAMED_TICK;
    message->sequence = 0;
    message->tick = (struct tick){
        .sample = standalone->sample,
        .phase = standalone->phase,
        .mode = controller->mode,
        .fault = controller->fault ? controller->fault : controller->encoder.fault,
        .flags = flags(controller, standalone),
        .step = standalone->step,
        .action = standalone->pilot.action,
        .latency_us = standalone->latency_us,
    };
    return MESSAGE_HEADER_BYTES + sizeof(struct tick);
}
