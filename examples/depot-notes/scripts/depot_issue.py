#!/usr/bin/env python3
"""depot_issue.py DIR FILE [--commit]: book shipments in file order, holding those that overdraw a bin."""
import csv,subprocess,sys,shutil,tempfile
from collections import Counter as C,defaultdict
D,F=sys.argv[1:3]
def dep(w,*a): return subprocess.check_output(['./depot',*a],cwd=w,text=True)
def rows(w,*a): return list(map(tuple,csv.reader(dep(w,*a).splitlines())))[1:]
S=[x for r in rows(D,'items') for x in ('--sku',r[0])]
def bad(L):
    m=defaultdict(C)
    for d,k,r,s,b,u,t in L:
        u=int(u); m[b,s][d]+=-u if k in ('issue','move') else u
        if t: m[t,s][d]+=u
    for k,v in m.items():
        n=0
        for d in sorted(v):
            n+=v[d]
            if n<0: return k,d,n
src=[[r[k] for k in ('date','ref','sku','bin','qty')] for r in csv.DictReader(open(F))]
def book(w):
    L=rows(w,'log',*S); out=[]
    assert not bad(L),('already negative',bad(L))
    assert not {x[2] for x in L}&{x[1] for x in src},'refs already booked'
    for d,r,s,b,q in src:
        e=(d,'issue',r,s,b,q,''); x=bad(L+[e])
        if x: out.append(f'held {r} {x}'); continue
        dep(w,'issue','--date',d,'--ref',r,s,b,q); L.append(e)
        assert C(rows(w,'log',*S))==C(L),(w,e)
        out.append(f'booked {r}')
    return out
with tempfile.TemporaryDirectory() as t:
    for f in ('depot','depot.store'): shutil.copy(D+'/'+f,t)
    out=book(t)
if '--commit' in sys.argv: out=book(D)
else: print('REHEARSAL ONLY',file=sys.stderr)
print(*out,sep='\n')
