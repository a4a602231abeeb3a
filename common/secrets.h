/* Keeps passwords out of messages and stored command lines. Nothing here allocates. */
#ifndef STACKREEL_COMMON_SECRETS_H
#define STACKREEL_COMMON_SECRETS_H

#define PASSWORD_VARIABLE "STACKREEL_CLICKHOUSE_PASSWORD"
#define PASSWORD_FILE_VARIABLE PASSWORD_VARIABLE "_FILE"

/* Puts asterisks for the password in an address, and for all that follows an assignment to
 * PASSWORD_VARIABLE, since a command line no longer shows where a word ends. The text never grows.
 */
void hide_passwords(char *text);

/* The value of PASSWORD_VARIABLE, or NULL. Only the command sets it: in a profiled program, getenv
 * would race with the program's setenv. */
extern const char *known_password;

/* As hide_passwords, and also `known_password`, wherever a shell has put it. */
void hide_passwords_in_command(char *text);

#endif
