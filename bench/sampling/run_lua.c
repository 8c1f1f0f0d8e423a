/* Runs a script in Lua. */
#include <lauxlib.h>
#include <lualib.h>

#include "driver.h"

unsigned long process(const unsigned char *contents, size_t size) {
    lua_State *lua = luaL_newstate();
    if (!lua) return 0;
    luaL_openlibs(lua);
    int status = luaL_loadbuffer(lua, (const char *)contents, size, "script");
    if (status == LUA_OK) status = lua_pcall(lua, 0, 1, 0);
    unsigned long result = status == LUA_OK ? (unsigned long)lua_tonumber(lua, -1) : 0;
    lua_close(lua);
    return result;
}
