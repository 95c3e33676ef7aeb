/* Usage: load PORT SECONDS NAME...
 * Asks a web server on the loopback for each name in turn, plain and with gzip, until the time is
 * up. It saves each first answer as NAME.identity or NAME.gzip, fails if a later one differs, and
 * prints the number of requests. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "common.h"

#define MAX_NAMES 8
#define MAX_BODY (1 << 20)

struct body {
	size_t size;
	char bytes[MAX_BODY];
};

static FILE *connect_to(unsigned short port)
{
	const struct sockaddr_in address = { .sin_family = AF_INET,
					     .sin_port = htons(port),
					     .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int server = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(connect(server, (const struct sockaddr *)&address, sizeof(address)) == 0);
	return fdopen(server, "r");
}

static const char *read_line(FILE *server)
{
	static char line[256];

	CHECK(fgets(line, sizeof(line), server));
	return line;
}

static void read_bytes(FILE *server, size_t count, struct body *body)
{
	CHECK(count <= MAX_BODY - body->size);
	CHECK(fread(body->bytes + body->size, 1, count, server) == count);
	body->size += count;
}

static void read_chunks(FILE *server, struct body *body)
{
	size_t count;

	do {
		count = strtoul(read_line(server), NULL, 16);
		read_bytes(server, count, body);
		CHECK(strcmp(read_line(server), "\r\n") == 0);
	} while (count);
}

static void get(FILE *server, const char *name, const char *encoding, struct body *body)
{
	static const char key[] = "Content-Length:";
	const char *line;
	long length = -1;

	CHECK(dprintf(fileno(server),
		      "GET /%s HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: %s\r\n\r\n", name,
		      encoding) > 0);
	CHECK(strcmp(read_line(server), "HTTP/1.1 200 OK\r\n") == 0);
	while (*(line = read_line(server)) != '\r')
		if (strncmp(line, key, strlen(key)) == 0)
			length = strtol(line + strlen(key), NULL, 10);
	body->size = 0;
	if (length < 0)
		read_chunks(server, body);
	else
		read_bytes(server, (size_t)length, body);
}

static void save(const char *name, const char *encoding, const struct body *body)
{
	char path[256];

	snprintf(path, sizeof(path), "%s.%s", name, encoding);

	FILE *file = fopen(path, "w");

	CHECK(file && fwrite(body->bytes, 1, body->size, file) == body->size && fclose(file) == 0);
}

static void ask(FILE *server, const char *name, const char *encoding, struct body *first)
{
	static struct body body;

	if (!first->size) {
		get(server, name, encoding, first);
		save(name, encoding, first);
		return;
	}
	get(server, name, encoding, &body);
	CHECK(body.size == first->size && memcmp(body.bytes, first->bytes, body.size) == 0);
}

int main(int argc, char **argv)
{
	static struct body plain[MAX_NAMES], packed[MAX_NAMES];
	unsigned requests = 0;

	CHECK(argc > 3 && argc <= 3 + MAX_NAMES);

	const double end = seconds_on(CLOCK_MONOTONIC) + strtod(argv[2], NULL);

	/* Each round has a connection of its own, so that all of the server's workers get some. */
	do {
		FILE *server = connect_to((unsigned short)strtoul(argv[1], NULL, 10));

		for (int i = 0; i < argc - 3; i++, requests += 2) {
			ask(server, argv[3 + i], "identity", &plain[i]);
			ask(server, argv[3 + i], "gzip", &packed[i]);
		}
		fclose(server);
	} while (seconds_on(CLOCK_MONOTONIC) < end);
	printf("%u\n", requests);
	return 0;
}
