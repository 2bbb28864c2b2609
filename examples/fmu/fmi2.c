/* FMI 2's interface for co-simulation, around vsg.c. A tool that exports FMUs writes this part. */
#include <stdlib.h>
#include <string.h>

#include "vsg.h"

enum { OK = 0, FAILED = 3 };

const char *fmi2GetTypesPlatform(void) { return "default"; }
const char *fmi2GetVersion(void) { return "2.0"; }

int fmi2Reset(Vsg *own) {
    memset(own, 0, sizeof *own);
    vsg_set_defaults(own);
    return OK;
}

void *fmi2Instantiate() {
    Vsg *own = malloc(sizeof *own);
    if (own) fmi2Reset(own);
    return own;
}

void fmi2FreeInstance(Vsg *own) { free(own); }

int fmi2ExitInitializationMode(Vsg *own) {
    vsg_start(own);
    return OK;
}

int fmi2DoStep(Vsg *own, double time, double step, int is_final) {
    vsg_step(own, step);
    return OK;
}

int fmi2SetReal(Vsg *own, const unsigned *references, size_t count, const double *values) {
    for (size_t k = 0; k < count; k++) {
        if (references[k] >= VARIABLES) return FAILED;
        own->x[references[k]] = values[k];
    }
    return OK;
}

int fmi2GetReal(Vsg *own, const unsigned *references, size_t count, double *values) {
    for (size_t k = 0; k < count; k++) {
        if (references[k] >= VARIABLES) return FAILED;
        values[k] = own->x[references[k]];
    }
    return OK;
}

/* Forks need the next six. */

int fmi2GetFMUstate(const Vsg *own, Vsg **state) {
    if (!*state && !(*state = malloc(sizeof *own))) return FAILED;
    memcpy(*state, own, sizeof *own);
    return OK;
}

int fmi2SetFMUstate(Vsg *own, const Vsg *state) {
    *own = *state;
    return OK;
}

int fmi2FreeFMUstate(Vsg *own, Vsg **state) {
    free(*state);
    *state = NULL;
    return OK;
}

int fmi2SerializedFMUstateSize(Vsg *own, const Vsg *state, size_t *size) {
    *size = sizeof *state;
    return OK;
}

int fmi2SerializeFMUstate(Vsg *own, const Vsg *state, char *bytes, size_t size) {
    if (size < sizeof *state) return FAILED;
    memcpy(bytes, state, sizeof *state);
    return OK;
}

int fmi2DeSerializeFMUstate(Vsg *own, const char *bytes, size_t size, Vsg **state) {
    if (size != sizeof *own || fmi2GetFMUstate(own, state) != OK) return FAILED;
    memcpy(*state, bytes, size);
    return OK;
}

/* The standard asks for these too. */

#define IDLE(name) int fmi2##name() { return OK; }
#define UNSUPPORTED(name) int fmi2##name() { return FAILED; }

IDLE(SetDebugLogging) IDLE(SetupExperiment) IDLE(EnterInitializationMode) IDLE(Terminate)
UNSUPPORTED(GetInteger) UNSUPPORTED(GetBoolean) UNSUPPORTED(GetString)
UNSUPPORTED(SetInteger) UNSUPPORTED(SetBoolean) UNSUPPORTED(SetString)
UNSUPPORTED(GetDirectionalDerivative) UNSUPPORTED(CancelStep)
UNSUPPORTED(SetRealInputDerivatives) UNSUPPORTED(GetRealOutputDerivatives)
UNSUPPORTED(GetStatus) UNSUPPORTED(GetRealStatus) UNSUPPORTED(GetIntegerStatus)
UNSUPPORTED(GetBooleanStatus) UNSUPPORTED(GetStringStatus)
