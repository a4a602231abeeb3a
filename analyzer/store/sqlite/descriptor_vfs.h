/* Lets SQLite write a database through an open descriptor, so that the file can stay nameless until
 * it is whole. The database's "path" is the descriptor in decimal, and it must keep no journal. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_DESCRIPTOR_VFS_H
#define STACKREEL_ANALYZER_STORE_SQLITE_DESCRIPTOR_VFS_H

/* Registers it and returns its name, for sqlite3_open_v2. */
const char *descriptor_vfs(void);

/* The errno of its last failure, or 0. SQLite loses that of a failed commit. */
int descriptor_vfs_errno(void);

#endif
