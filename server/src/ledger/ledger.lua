-- The ledger in Redis. A script runs with nothing in between, so each operation is atomic.
--
-- Everything is in one hash, so that eviction cannot take a part of it:
--   format, authority       whose ledger it is
--   checked                 when a server last tested that it can write
--   name:NAME                that client's certificate
--   client:CERTIFICATE      its account, as JSON
local ledger = KEYS[1]
local format, authority, operation, subject, value, now = unpack(ARGV)

local owner = redis.call('HMGET', ledger, 'format', 'authority')
if owner[1] and owner[1] ~= format then
  return redis.error_reply('ONNFORMAT ' .. owner[1])
end
if owner[2] and authority ~= '' and owner[2] ~= authority then
  return redis.error_reply('ONNAUTHORITY another')
end

local function load(certificate)
  local text = certificate and redis.call('HGET', ledger, 'client:' .. certificate)
  return text and cjson.decode(text)
end

local function named(name)
  return load(redis.call('HGET', ledger, 'name:' .. name))
end

local function save(account)
  redis.call('HSET', ledger, 'name:' .. account.name, account.certificate,
    'client:' .. account.certificate, cjson.encode(account))
  return 1
end

local operations = {}

function operations.add()
  local account = cjson.decode(subject)
  local rivals = { named(account.name), load(account.certificate) }
  for _, rival in ipairs(rivals) do
    if rival and not rival.revoked then return 0 end
  end
  redis.call('HSET', ledger, 'format', format, 'authority', authority)
  for _, rival in ipairs(rivals) do
    if rival then redis.call('HDEL', ledger, 'name:' .. rival.name, 'client:' .. rival.certificate) end
  end
  return save(account)
end

function operations.revoke()
  local account = named(subject)
  if not account then return 0 end
  account.revoked = true
  return save(account)
end

function operations.set_budget()
  local account = named(subject)
  if not account then return 0 end
  account.budget = tonumber(value)
  return save(account)
end

function operations.charge()
  local account, images = load(subject), tonumber(value)
  if not account or account.revoked or account.used + images > account.budget then return 0 end
  account.used = account.used + images
  account.last_query = tonumber(now)
  return save(account)
end

function operations.check_writable()
  return redis.call('HSET', ledger, 'checked', now)
end

function operations.account()
  return redis.call('HGET', ledger, 'client:' .. subject)
end

function operations.accounts()
  local fields, accounts = redis.call('HGETALL', ledger), {}
  for index = 1, #fields, 2 do
    if fields[index]:sub(1, 7) == 'client:' then accounts[#accounts + 1] = fields[index + 1] end
  end
  return accounts
end

return operations[operation]()
