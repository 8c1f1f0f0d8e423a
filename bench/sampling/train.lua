-- Trains Lua: objects, tables, strings, patterns, closures and arithmetic.
local seed = 1
local function random(limit)
    seed = seed * 16807 % 2147483647
    return seed % limit
end

local Tree = {}
Tree.__index = Tree
function Tree.new(key) return setmetatable({key = key}, Tree) end
function Tree:insert(key)
    local side = key < self.key and "left" or "right"
    if self[side] then self[side]:insert(key) else self[side] = Tree.new(key) end
end
function Tree:height()
    return 1 + math.max(self.left and self.left:height() or 0, self.right and self.right:height() or 0)
end
local function trees()
    local root = Tree.new(5000)
    for _ = 1, 3000 do root:insert(random(10000)) end
    return root:height()
end

local function words()
    local parts, counts, distinct = {}, {}, 0
    for i = 1, 3000 do
        local word = ""
        for _ = 0, random(4) do word = word .. string.char(97 + random(9)) end
        parts[i] = word
    end
    for word in table.concat(parts, " "):gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
    for word, count in pairs(counts) do
        if count > 1 or word:sub(1, 1) == "a" then distinct = distinct + #word end
    end
    table.sort(parts)
    return distinct + #parts[1]
end

local function primes()
    local composite, found = {}, 0
    for n = 1, 20000 do composite[n] = false end
    for n = 2, #composite do
        if not composite[n] then
            found = found + 1
            for multiple = n * n, #composite, n do composite[multiple] = true end
        end
    end
    return found
end

local function orbits()
    local function scaled(factor) return function(x) return x * factor end end
    local bodies, slow = {}, scaled(0.01)
    for i = 1, 40 do bodies[i] = {x = random(100), y = random(100), dx = 0, dy = 0} end
    for _ = 1, 6 do
        for _, a in ipairs(bodies) do
            for j = 1, #bodies do
                local x, y = bodies[j].x - a.x, bodies[j].y - a.y
                local distance = math.sqrt(x * x + y * y + 1)
                a.dx, a.dy = a.dx + x / distance, a.dy + y / distance
            end
            a.x, a.y = a.x + slow(a.dx), a.y + slow(a.dy)
        end
    end
    return math.floor(math.abs(bodies[1].x))
end

return trees() + words() + primes() + orbits()
