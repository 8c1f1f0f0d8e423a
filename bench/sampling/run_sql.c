/* Runs SQL in SQLite, on a database in memory. A result column that is named "sql" is run in its turn, so
 * that a short script can stand for the many small statements of an application. */
#include <sqlite3.h>
#include <string.h>

#include "driver.h"

struct session {
    sqlite3 *database;
    unsigned long checksum;
};

static int take_row(void *context, int n_columns, char **values, char **names) {
    struct session *session = context;
    for (int i = 0; i < n_columns; i++) {
        if (strcmp(names[i], "sql") == 0)
            return sqlite3_exec(session->database, values[i], take_row, session, NULL);
        for (const char *at = values[i]; at && *at; at++)
            session->checksum = session->checksum * 31 + (unsigned char)*at;
    }
    return 0;
}

unsigned long process(const unsigned char *contents, size_t size) {
    struct session session = {0};
    char *script = sqlite3_mprintf("%.*s", (int)size, contents);
    int status = sqlite3_open(":memory:", &session.database);
    if (status == SQLITE_OK) status = sqlite3_exec(session.database, script, take_row, &session, NULL);
    sqlite3_close(session.database);
    sqlite3_free(script);
    return status == SQLITE_OK ? session.checksum : 0;
}
