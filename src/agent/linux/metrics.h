/* An agent's figures about itself. Specification: Prometheus' text format, version 0.0.4. */
#ifndef USP_AGENT_LINUX_METRICS_H
#define USP_AGENT_LINUX_METRICS_H

#include "agent/linux/publisher.h"

#include <stdio.h>

#define USP_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Any thread may call this. */
void usp_write_metrics(FILE *out, usp_publisher *publisher);

#endif
