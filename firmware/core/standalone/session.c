#include "session.h"

#include <string.h>

_Static_assert((int)MAX_FRAME_LENGTH == TRIAL_FRAME_LENGTH, "a trial holds a whole frame");

static uint8_t parking_flag(const struct standalone *standalone) {
    return standalone->unparked ? STATE_UNPARKED : 0;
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

uint8_t session_handle(struct protocol *protocol, uint8_t length, struct controller *controller,
                       struct standalone *standalone, struct message *reply) {
    struct message request;
    if (!protocol_take(protocol, length, &request, reply)) return 0;
    if (request.type == REQUEST_GO) {
        standalone_go(standalone, controller);
        protocol->streaming = true;
        return describe(standalone, reply);
    }
    if (request.type == REQUEST_HELLO) protocol->streaming = false;
    if (request.type != REQUEST_MALFORMED) standalone_hold(standalone, takes_over(request.type));
    if (request.type == REQUEST_DESCRIBE) return describe(standalone, reply);
    if (request.type == REQUEST_TRY && standalone->phase == PHASE_HELD) {
        reply->type = REPLY_TRIAL;
        return MESSAGE_HEADER_BYTES + sizeof(struct trial);
    }
    length = protocol_answer(protocol, &request, controller, reply);
    if (length && reply->type == REPLY_STATE) reply->state.flags |= parking_flag(standalone);
    return length;
}

void session_try(const struct protocol *protocol, struct standalone *standalone,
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

uint8_t session_tick(const struct controller *controller, const struct standalone *standalone,
                     struct message *message) {
    message->type = STREAMED_TICK;
    message->sequence = 0;
    message->tick = (struct tick){
        .sample = standalone->sample,
        .phase = standalone->phase,
        .mode = controller->mode,
        .fault = controller->fault ? controller->fault : controller->encoder.fault,
        .flags = protocol_flags(controller) | parking_flag(standalone),
        .step = standalone->step,
        .action = standalone->pilot.action,
        .latency_us = standalone->latency_us,
    };
    return MESSAGE_HEADER_BYTES + sizeof(struct tick);
}
