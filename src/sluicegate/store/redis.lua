-- Every operation of the Redis store, each atomic and one round trip.
-- KEYS[1] is the format key. ARGV is our format version, the operation, and its arguments.
--
--   format      the version of all that follows
--   record:ID   a hash: position, expires, head, text, job, deferrals, v:JUDGE, l:RATER:TOPIC
--   positions   the counter behind `position`
--   index       ids by position
--   expiring    ids by expiry: those that are judged, unlabelled and not imported
--   jobs        a stream of ids that holds unfinished jobs only, so it is never trimmed
--   dead        ids of the records whose job was given up

local PREFIX = string.sub(KEYS[1], 1, -#'format' - 1)
local INDEX, EXPIRING, DEAD = PREFIX .. 'index', PREFIX .. 'expiring', PREFIX .. 'dead'
local JOBS, GROUP = PREFIX .. 'jobs', 'judges'
local NOBODY = 'unowned' -- the consumer that holds jobs which were handed back
local ROW, COLUMN = '\30', '\31'
local call = redis.call

local function record(id) return PREFIX .. 'record:' .. id end

local function hex(text)
  return (string.gsub(text, '.', function(byte) return string.format('%02x', byte:byte()) end))
end

-- Calls `visit` with each `width` arguments from ARGV[first] on.
local function each(first, width, visit)
  for at = first, #ARGV, width do visit(unpack(ARGV, at, at + width - 1)) end
end

-- A record's columns as codec.py reads them, or nil.
local function columns(id, with_text)
  local key = record(id)
  local names = {}
  for _, name in ipairs(call('HKEYS', key)) do
    if with_text or name ~= 'text' then names[#names + 1] = name end
  end
  if #names == 0 then return nil end
  local found, verdicts, labels = {}, {}, {}
  for at, value in ipairs(call('HMGET', key, unpack(names))) do
    local kind = string.sub(names[at], 1, 2)
    if kind == 'v:' then verdicts[#verdicts + 1] = value
    elseif kind == 'l:' then labels[#labels + 1] = value
    else found[names[at]] = value end
  end
  return table.concat({found.position or 0, hex(id), found.head or '', found.text or '',
    table.concat(verdicts, ','), table.concat(labels, ',')}, COLUMN)
end

-- Lets a record expire, unless it is imported, unjudged or labelled.
local function arm(id)
  local key = record(id)
  local expires = call('HGET', key, 'expires')
  if not expires then return end
  for _, name in ipairs(call('HKEYS', key)) do
    if name == 'job' or string.sub(name, 1, 2) == 'l:' then return end
  end
  call('ZADD', EXPIRING, expires, id)
  call('PEXPIREAT', key, expires)
end

local function end_job(token)
  call('XACK', JOBS, GROUP, token)
  return call('XDEL', JOBS, token)
end

local function forget(id)
  local token = call('HGET', record(id), 'job')
  if token then end_job(token) end
  for _, set in ipairs({INDEX, EXPIRING, DEAD}) do call('ZREM', set, id) end
  return call('DEL', record(id))
end

local function ensure_group()
  redis.pcall('XGROUP', 'CREATE', JOBS, GROUP, '0', 'MKSTREAM') -- fails if it is there
end

local function pending(...)
  local entries = redis.pcall('XPENDING', JOBS, GROUP, ...)
  return entries.err and {} or entries -- no group yet
end

-- Adds a job's row to `rows`. A job without a record comes out as a damaged one.
local function add_job(rows, token, id, attempts)
  local row = columns(id, true) or table.concat({0, hex(id), '', '', '', ''}, COLUMN)
  local deferrals = call('HGET', record(id), 'deferrals') or 0
  rows[#rows + 1] = table.concat({token, attempts, deferrals, row}, COLUMN)
end

local function hand_back(token, attempts, idle)
  call('XCLAIM', JOBS, GROUP, NOBODY, 0, token, 'IDLE', idle,
    'RETRYCOUNT', math.max(attempts - 1, 0), 'JUSTID')
end

local operations = {}

function operations.add()
  -- Redis refuses a script for lack of memory only at its first write, so that comes first.
  call('SET', KEYS[1], ARGV[1])
  ensure_group()
  local added = 0
  each(3, 5, function(id, expires, head, text, judged)
    local key = record(id)
    if call('EXISTS', key) == 1 then return end
    local position = call('INCR', PREFIX .. 'positions')
    call('HSET', key, 'position', position, 'head', head)
    call('ZADD', INDEX, position, id)
    if text ~= '' then call('HSET', key, 'text', text) end
    if expires ~= '' then call('HSET', key, 'expires', expires) end
    if judged == '1' then call('HSET', key, 'job', call('XADD', JOBS, '*', 'id', id))
    else arm(id) end
    added = added + 1
  end)
  return added
end

function operations.get(with_text)
  local rows = {}
  each(4, 1, function(id) rows[#rows + 1] = columns(id, with_text == '1') end)
  return table.concat(rows, ROW)
end

function operations.page(with_text, newest_first, cursor, limit)
  local command, last = 'ZRANGEBYSCORE', '+inf'
  if newest_first == '1' then command, last = 'ZREVRANGEBYSCORE', '-inf' end
  local rows = {}
  while #rows < tonumber(limit) do
    local found = call(command, INDEX, '(' .. cursor, last, 'WITHSCORES', 'LIMIT', 0, limit - #rows)
    if #found == 0 then break end
    -- The index may still name records that have expired.
    for at = 1, #found, 2 do rows[#rows + 1] = columns(found[at], with_text == '1') end
    cursor = found[#found]
  end
  return table.concat(rows, ROW)
end

function operations.delete()
  local deleted = 0
  each(3, 1, function(id) deleted = deleted + forget(id) end)
  return deleted
end

function operations.label()
  local labelled = 0
  each(3, 3, function(id, name, body)
    if call('EXISTS', record(id)) == 0 then return end
    call('HSET', record(id), name, body)
    call('PERSIST', record(id))
    call('ZREM', EXPIRING, id)
    labelled = labelled + 1
  end)
  return labelled
end

function operations.unlabel(id, name)
  call('HDEL', record(id), name)
  arm(id)
end

operations.prepare = ensure_group

function operations.load()
  local rows = {}
  each(3, 2, function(token, id) add_job(rows, token, id, 1) end)
  return table.concat(rows, ROW)
end

function operations.reclaim(worker, limit, lease, suspects, suspect_after)
  local rows, from = {}, '-'
  limit, suspects = tonumber(limit), tonumber(suspects)
  while #rows < limit do
    local stalled = pending('IDLE', lease, from, '+', 100)
    if #stalled == 0 then break end
    for _, entry in ipairs(stalled) do
      local token, attempts = entry[1], entry[4]
      local suspect = attempts >= tonumber(suspect_after)
      if #rows < limit and (suspects > 0 or not suspect) then
        local job = call('XCLAIM', JOBS, GROUP, worker, 0, token)[1]
        if job then add_job(rows, token, job[2][2], attempts + 1) else end_job(token) end
        if suspect then suspects = suspects - 1 end
      end
      from = '(' .. token
    end
  end
  return table.concat(rows, ROW)
end

function operations.renew(worker)
  -- JUSTID resets the idle time and leaves the delivery count alone.
  each(4, 1, function(token) redis.pcall('XCLAIM', JOBS, GROUP, worker, 0, token, 'JUSTID') end)
end

function operations.defer()
  each(3, 2, function(token, id)
    local entry = pending(token, token, 1)[1]
    if not entry or entry[2] == NOBODY then return end
    hand_back(token, entry[4], 0)
    if call('EXISTS', record(id)) == 1 then call('HINCRBY', record(id), 'deferrals', 1) end
  end)
end

function operations.leave(worker)
  local year = 365 * 86400 * 1000
  for _, entry in ipairs(pending('-', '+', 1000000, worker)) do
    hand_back(entry[1], entry[4], year)
  end
  redis.pcall('XGROUP', 'DELCONSUMER', JOBS, GROUP, worker)
end

function operations.save(count)
  -- A write that frees memory comes first, so that a full Redis can still be drained.
  call('ZREM', DEAD, '')
  local firsts, jobs_from = {}, 4 + 3 * count
  for at = 4, jobs_from - 1, 3 do
    local key = record(ARGV[at])
    firsts[#firsts + 1] = call('EXISTS', key) == 1
      and call('HSETNX', key, 'v:' .. ARGV[at + 1], ARGV[at + 2]) or 0
  end
  each(jobs_from, 4, function(token, id, keep_text, dead)
    if end_job(token) == 1 and dead == '1' and call('EXISTS', record(id)) == 1 then
      call('ZADD', DEAD, 0, id)
    end
    call('HDEL', record(id), 'job', 'deferrals')
    if keep_text == '0' then call('HDEL', record(id), 'text') end
    arm(id)
  end)
  return table.concat(firsts)
end

local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

function operations.backlog()
  local oldest = call('XRANGE', JOBS, '-', '+', 'COUNT', 1)[1]
  local age = oldest and now() - string.match(oldest[1], '%d+') or 0
  return {call('XLEN', JOBS), call('ZCARD', DEAD), age}
end

function operations.prune(max_records, batch)
  local expired = call('ZCOUNT', EXPIRING, '-inf', now())
  local count = math.min(math.max(expired, call('ZCARD', EXPIRING) - max_records), batch)
  if count > 0 then
    for _, id in ipairs(call('ZRANGE', EXPIRING, 0, count - 1)) do forget(id) end
    return count
  end
  -- Killed workers leave their names behind. Each is name, NAME, pending, COUNT, idle, MS.
  local consumers = redis.pcall('XINFO', 'CONSUMERS', JOBS, GROUP)
  for _, consumer in ipairs(consumers) do
    if consumer[4] == 0 and consumer[6] > 3600 * 1000 then
      call('XGROUP', 'DELCONSUMER', JOBS, GROUP, consumer[2])
    end
  end
  return 0
end

local version = call('GET', KEYS[1]) or ARGV[1]
if version ~= ARGV[1] then return redis.error_reply('FORMAT ' .. version) end
return operations[ARGV[2]](ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7])
