/* y = gain * u through a lag, for FMI 2 or 3, against the standard's own headers.
   It refuses calls out of order, and misbehaves from `fail_at` on as `how` says. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { U, Y, GAIN, LAG_S, FAIL_AT, HOW, CLOCK, FIRST_U, IS_DOUBLED, SINGLE_U, SINGLE_Y, ARRAY_U, ARRAY_Y };
enum { MADE, INITIALISING, STEPPING };
typedef struct { double x[16], array[3]; int phase; } State;

#if FMI == 2
#include "fmi2Functions.h"
#define F(name) fmi2##name
#define NAMED(two, three) fmi2##two
#define COUNTED
typedef struct { State s; fmi2CallbackLogger log; } Probe;
#define SAY(p, text) (p)->log(0, "probe", fmi2Error, "logStatusError", text)
#else
#include "fmi3Functions.h"
#define F(name) fmi3##name
#define NAMED(two, three) fmi3##three
#define COUNTED , size_t count
typedef struct { State s; fmi3LogMessageCallback log; } Probe;
#define SAY(p, text) (p)->log(0, fmi3Error, "logStatusError", text)
#endif
#define OWN (&((Probe *)c)->s)
#define REFERENCES const F(ValueReference) r[], size_t n

static Probe *made(void) {
#ifdef GLOBAL
    static Probe only;
    Probe *p = &only;
#else
    Probe *p = calloc(1, sizeof *p);
#endif
    p->s.x[GAIN] = 1, p->s.x[FAIL_AT] = INFINITY;
    return p;
}

static F(Status) entered(State *s, int from) { return s->phase++ == from ? F(OK) : F(Error); }

static F(Status) stepped(Probe *p, double t, double h) {
    double *x = p->s.x;
    if (p->s.phase != STEPPING || fabs(t - x[CLOCK]) > 1e-9) return F(Error);
    x[CLOCK] += h;
    double aim = x[GAIN] * x[U] * (1 + x[IS_DOUBLED]);
    x[Y] = x[LAG_S] > 0 ? aim + (x[Y] - aim) * exp(-h / x[LAG_S]) : aim;
    x[SINGLE_Y] = x[GAIN] * x[SINGLE_U];
    if (t < x[FAIL_AT] - 1e-9) return F(OK);
    if (x[HOW] == 0) x[Y] = NAN;
    if (x[HOW] > 0) SAY(p, "the solver gave up");
    return x[HOW] > 0 ? (F(Status))x[HOW] : F(OK);
}

#if FMI == 2
void *fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                      const fmi2CallbackFunctions *calls, fmi2Boolean visible, fmi2Boolean logs) {
    if (type != fmi2CoSimulation || strcmp(guid, "probe") || strncmp(resources, "file:", 5)) return 0;
    calls->freeMemory(calls->allocateMemory(4, 8));
    Probe *p = made();
    p->log = calls->logger;
    return p;
}
fmi2Status fmi2SetupExperiment(void *c, fmi2Boolean a, double b, double start, fmi2Boolean ends, double d) {
    return start || ends ? fmi2Error : fmi2OK;
}
fmi2Status fmi2EnterInitializationMode(void *c) { return entered(OWN, MADE); }
fmi2Status fmi2DoStep(void *c, double t, double h, fmi2Boolean final) { return stepped(c, t, h); }
#else
void *fmi3InstantiateCoSimulation(fmi3String name, fmi3String token, fmi3String resources, bool visible,
                                  bool logs, bool events, bool early, REFERENCES, void *environment,
                                  fmi3LogMessageCallback log, fmi3IntermediateUpdateCallback update) {
    if (strcmp(token, "probe") || resources[strlen(resources) - 1] != '/' || events || early || n) return 0;
    Probe *p = made();
    p->log = log;
    return p;
}
fmi3Status fmi3EnterInitializationMode(void *c, bool a, double b, double start, bool ends, double d) {
    return start || ends ? fmi3Error : entered(OWN, MADE);
}
fmi3Status fmi3DoStep(void *c, double t, double h, bool final, bool *event, bool *ends, bool *early, double *last) {
    *event = *early = false, *last = t + h;
    *ends = OWN->x[HOW] < 0 && t > OWN->x[FAIL_AT] - 1e-9;
    return stepped(c, t, h);
}
fmi3Status fmi3SetFloat32(void *c, REFERENCES, const float v[], size_t count) {
    while (n--) OWN->x[r[n]] = v[n];
    return fmi3OK;
}
fmi3Status fmi3GetFloat32(void *c, REFERENCES, float v[], size_t count) {
    while (n--) v[n] = OWN->x[r[n]];
    return fmi3OK;
}
#endif

F(Status) F(ExitInitializationMode)(void *c) {
    OWN->x[FIRST_U] = OWN->x[U];
    return entered(OWN, INITIALISING);
}
F(Status) F(Terminate)(void *c) { return entered(OWN, STEPPING); }
void F(FreeInstance)(void *c) {
#ifndef GLOBAL
    free(c);
#endif
}
F(Status) NAMED(SetReal, SetFloat64)(void *c, REFERENCES, const double v[] COUNTED) {
    for (size_t k = 0; k < n; k++) {
        if (r[k] == LAG_S && *v < 0) return SAY((Probe *)c, "a lag is positive"), F(Error);
        if (r[k] == ARRAY_U) memcpy(OWN->array, v, sizeof OWN->array), v += 3;
        else OWN->x[r[k]] = *v++;
    }
    return F(OK);
}
F(Status) NAMED(GetReal, GetFloat64)(void *c, REFERENCES, double v[] COUNTED) {
    for (size_t k = 0; k < n; k++) {
        if (r[k] == ARRAY_Y) *v++ = OWN->array[2], *v++ = OWN->array[0];
        else *v++ = OWN->x[r[k]];
    }
    return F(OK);
}
F(Status) F(SetBoolean)(void *c, REFERENCES, const F(Boolean) v[] COUNTED) { return OWN->x[*r] = *v, F(OK); }
F(Status) NAMED(SetInteger, SetInt32)(void *c, REFERENCES, const int v[] COUNTED) { return OWN->x[*r] = *v, F(OK); }

F(Status) NAMED(GetFMUstate, GetFMUState)(void *c, void **s) {
    *s = memcpy(malloc(sizeof(State)), OWN, sizeof(State));
    return F(OK);
}
F(Status) NAMED(SetFMUstate, SetFMUState)(void *c, void *s) { return *OWN = *(State *)s, F(OK); }
F(Status) NAMED(FreeFMUstate, FreeFMUState)(void *c, void **s) { return free(*s), *s = 0, F(OK); }
F(Status) NAMED(SerializedFMUstateSize, SerializedFMUStateSize)(void *c, void *s, size_t *size) {
    return *size = sizeof(State), F(OK);
}
F(Status) NAMED(SerializeFMUstate, SerializeFMUState)(void *c, void *s, F(Byte) b[], size_t size) {
    return memcpy(b, s, size), F(OK);
}
F(Status) NAMED(DeSerializeFMUstate, DeserializeFMUState)(void *c, const F(Byte) b[], size_t size, void **s) {
    return *s = memcpy(malloc(size), b, size), F(OK);
}
